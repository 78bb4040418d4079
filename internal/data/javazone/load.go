// Package javazone gives time zones the names and the rules that they have in a JVM.
package javazone

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // a zone must resolve on a host that has no zone files
)

var (
	offsetName = regexp.MustCompile(`^(?:GMT|UTC)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$`)
	regionName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+){0,2}$`)
)

// shortIDs are ZoneId.SHORT_IDS, which only Java knows.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", //nolint:misspell // a zone, not a word
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh",
}

// Load finds a zone by a name that a JVM could have for its own: a region such
// as Asia/Shanghai, an offset such as GMT+08:00, or a short id such as PST.
func Load(name string) (*time.Location, error) {
	if name == "UTC" || name == "GMT" || name == "Etc/UTC" {
		return time.UTC, nil
	}
	if parts := offsetName.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
		return time.FixedZone(name, hours*3600+minutes*60), nil
	}
	region := name
	if long, ok := shortIDs[name]; ok {
		region = long
	}
	if region != "Local" && regionName.MatchString(region) { // the host's own zone must not leak in
		if location, err := time.LoadLocation(region); err == nil {
			return location, nil
		}
	}
	return nil, fmt.Errorf("the time zone %.60q is unknown", name)
}
