//go:build !linux

package process

import "syscall"

// attributes keeps a terminal's Ctrl-C from the child, so that we stop it in order.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
