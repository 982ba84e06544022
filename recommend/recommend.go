// Package recommend searches for a better policy and says why it is better.
package recommend
