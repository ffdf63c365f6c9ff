package process

import "syscall"

// attributes keeps a terminal's Ctrl-C from the child, so that we stop it in
// order, and has the kernel kill it should we be killed ourselves.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
