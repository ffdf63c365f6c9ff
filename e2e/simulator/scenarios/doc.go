// Package scenarios holds the tests of behaviour that takes minutes or hours. They run the whole controller in virtual time.
package scenarios
