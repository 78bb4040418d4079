package s3

import "testing"

// GrowPartsAfter makes an upload's parts grow after n of them, until the test ends.
func GrowPartsAfter(t *testing.T, n int) {
	old := usualParts
	usualParts = n
	t.Cleanup(func() { usualParts = old })
}

// TreatAs gives a store the rules that another endpoint would, without sending it there.
func (s *Store) TreatAs(endpoint string) { s.equalParts = isR2(endpoint) }

func EndpointIn(region, endpoint string) string {
	return route{endpoint: endpoint}.toRegion(region).endpoint
}
