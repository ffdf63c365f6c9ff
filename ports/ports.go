// Package ports declares the I/O that the use cases need, in domain types.
//
// Calls to UpCloud fail with a fault.Kind somewhere in the error's chain.
// An interface here never gains a method: new I/O gets a new interface.
package ports
