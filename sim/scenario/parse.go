package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Load reads each argument as a YAML file of faults, or else in the form that [Parse] takes.
func Load(args ...string) ([]Fault, error) {
	var faults []Fault
	for _, arg := range args {
		if isFile(arg) {
			more, err := readFile(arg)
			if err != nil {
				return nil, err
			}
			faults = append(faults, more...)
			continue
		}
		f, err := Parse(arg)
		if err != nil {
			return nil, err
		}
		faults = append(faults, f)
	}
	return faults, nil
}

func isFile(arg string) bool {
	_, err := os.Stat(arg)
	extension := strings.ToLower(filepath.Ext(arg))
	return err == nil || extension == ".yaml" || extension == ".yml"
}

// oneLine lets a route's name hold colons and at signs, as the names of models do.
var oneLine = regexp.MustCompile(`(?i)^(.+?):\s*([a-z_]+|429|5xx)\s*(?:=([^:]+))?:\s*(\d[^:@]*)(?:@(.+))?$`)

// Parse reads ROUTE[+ROUTE]:KIND[=STRENGTH]:LENGTH[@START], such as "main:outage:20m"
// or "main+backup:brownout=50%,2x:1h@30m". STRENGTH is a share, a slowdown or both.
func Parse(text string) (Fault, error) {
	parts := oneLine.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Fault{}, fmt.Errorf("scenario %q: write ROUTE:KIND:LENGTH, such as main:outage:20m, or name a YAML file; the kinds are %s", text, KindNames())
	}
	f := Fault{Kind: Kind(parts[2]), At: strings.TrimSpace(parts[5])}
	for route := range strings.SplitSeq(parts[1], "+") {
		f.Routes = append(f.Routes, strings.TrimSpace(route))
	}
	var err error
	if f.For, err = yamlfile.ParseDuration(parts[4]); err == nil {
		err = f.setStrength(parts[3])
	}
	if err == nil {
		_, err = f.complete()
	}
	if err != nil {
		return Fault{}, fmt.Errorf("scenario %q: %w", text, err)
	}
	return f, nil
}

func (f *Fault) setStrength(text string) error {
	for _, part := range strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " ")) {
		digits, unit := part[:len(part)-1], part[len(part)-1]
		x, err := strconv.ParseFloat(digits, 64)
		switch {
		case err == nil && unit == '%' && x > 0 && x <= 100:
			f.Share = x / 100
		case err == nil && unit == 'x' && x > 0:
			f.Slowdown = x
		default:
			return fmt.Errorf("the strength %q is neither a share up to 100%%, such as 30%%, nor a slowdown, such as 3x", part)
		}
	}
	return nil
}

// fileVersion is the format of scenario files that this release reads.
const fileVersion = 1

func readFile(path string) ([]Fault, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Version int     `yaml:"version"`
		Faults  []Fault `yaml:"faults"`
	}
	lines, err := yamlfile.Decode(path, data, &file)
	at := func(key, message string) error {
		return &yamlfile.Error{File: path, Line: lines.Of(key), Message: message}
	}
	switch {
	case file.Version > fileVersion:
		return nil, at("version", fmt.Sprintf("this release reads version %d, not %d; upgrade hindcast", fileVersion, file.Version))
	case err != nil:
		return nil, err
	case len(file.Faults) == 0:
		return nil, at("faults", "no faults; write faults: [{routes: [main], kind: outage, for: 20m}]")
	}
	for i := range file.Faults {
		key := "faults." + strconv.Itoa(i)
		// Zero would otherwise be taken for "the default", which is far from it.
		if _, given := lines[key+".share"]; given && file.Faults[i].Share == 0 {
			return nil, at(key+".share", key+": a share of 0 strikes nothing; give a larger one or use kind: slow")
		}
		if _, err := file.Faults[i].complete(); err != nil {
			return nil, at(key, key+": "+err.Error())
		}
	}
	return file.Faults, nil
}
