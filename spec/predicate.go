package spec

// Function is what a Predicate tests, by its name in Paimon's JSON.
type Function string

// The functions. And and Or make a compound; the others make a leaf.
const (
	And            Function = "AND"
	Or             Function = "OR"
	Equal          Function = "EQUAL"
	NotEqual       Function = "NOT_EQUAL"
	LessThan       Function = "LESS_THAN"
	LessOrEqual    Function = "LESS_OR_EQUAL"
	GreaterThan    Function = "GREATER_THAN"
	GreaterOrEqual Function = "GREATER_OR_EQUAL"
	IsNull         Function = "IS_NULL"
	IsNotNull      Function = "IS_NOT_NULL"
	In             Function = "IN"
	NotIn          Function = "NOT_IN"
	Between        Function = "BETWEEN"
	NotBetween     Function = "NOT_BETWEEN"
	StartsWith     Function = "STARTS_WITH"
	EndsWith       Function = "ENDS_WITH"
	Contains       Function = "CONTAINS"
	Like           Function = "LIKE"
	AlwaysTrue     Function = "TRUE"
	AlwaysFalse    Function = "FALSE"
)

// Predicate is a condition on partition keys, as a REST catalog takes it.
type Predicate struct {
	Function Function
	Children []*Predicate // And, Or

	// The column of a leaf: its position among the partition keys, name and type.
	Index int
	Name  string
	Type  *DataType

	// Literals are each a string, bool, int64 or float64.
	Literals []any
}
