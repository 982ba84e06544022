module github.com/hindcast/hindcast

go 1.26.8

require (
	github.com/agnivade/levenshtein v1.2.2 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)
