// Package sourcetest runs the command line against real databases and object stores on loopback.
// Its tests have the build tag sources, and `make sources` runs them.
package sourcetest
