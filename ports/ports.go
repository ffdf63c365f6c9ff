// Package ports declares the I/O that the use cases need, in domain types.
//
// Calls to UpCloud fail with a fault.Kind somewhere in the error's chain.
package ports
