// Package harness runs Java Paimon and pypaimon for the tests that carry the
// build tag interop. setup.sh installs both into .tools/, and the first use in a
// test runs it.
//
// Do and Read drive either implementation through the same steps, on any
// catalog. Java and Python run any other class of java/ or script of python/.
package harness
