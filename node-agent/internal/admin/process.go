package admin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const (
	// hangUpGrace is the time between SIGHUP and SIGKILL.
	hangUpGrace = 2 * time.Second
	// lingering is how long the output of a command that has ended may be silent. A daemon could hold it open for ever.
	lingering = 250 * time.Millisecond
	endOfFile = "\x04"
)

// process is the leader of a session and a process group of its own.
type process struct {
	cmd *exec.Cmd
	// With a terminal, stdin and stdout are its master side and there is no stderr.
	stdin, stdout, stderr *os.File
	// exited is closed when the leader has ended. It is reaped only later, so that its group's ID is not reused.
	exited chan struct{}

	mu     sync.Mutex
	reaped bool
}

func start(command agentapi.Command) (*process, error) {
	cmd := exec.Command(command.Args[0], command.Args[1:]...) //nolint:noctx // wait ends the whole group, not only its leader.
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "LANG=" + cmp.Or(os.Getenv("LANG"), "C.UTF-8")}
	if account, err := user.Current(); err == nil {
		cmd.Env = append(cmd.Env, "HOME="+account.HomeDir, "USER="+account.Username)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	var theirs []*os.File
	var err error
	if command.Terminal != nil {
		theirs, err = p.openTerminal(*command.Terminal)
	} else {
		theirs, err = p.openPipes()
	}
	defer closeAll(theirs...)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	go func() {
		defer close(p.exited)
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			err = unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		}
	}()
	return p, nil
}

func (p *process) openPipes() (theirs []*os.File, err error) {
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, p.stdin, errs[0] = os.Pipe()
	p.stdout, stdout, errs[1] = os.Pipe()
	p.stderr, stderr, errs[2] = os.Pipe()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
	return []*os.File{stdin, stdout, stderr}, errors.Join(errs[:]...)
}

func (p *process) openTerminal(terminal agentapi.Terminal) (theirs []*os.File, err error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	theirs = []*os.File{tty}
	// Neither a deadline nor Close would interrupt a read of the file that pty returns.
	master, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return theirs, err
	}
	err = unix.SetNonblock(master, true)
	p.stdin = os.NewFile(uintptr(master), blocking.Name())
	p.stdout = p.stdin
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr.Setctty = true
	p.cmd.Env = append(p.cmd.Env, "TERM="+cmp.Or(terminal.Type, "dumb"))
	return theirs, errors.Join(err, p.resize(terminal.Size))
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // It may be nil, or closed already.
	}
}

func (p *process) resize(size agentapi.Size) error {
	raw, err := p.stdout.SyscallConn()
	if err != nil {
		return err
	}
	var ioctlErr error
	err = raw.Control(func(fd uintptr) {
		ioctlErr = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
	return errors.Join(err, ioctlErr)
}

func (p *process) closeInput() error {
	if p.stdin != p.stdout {
		return p.stdin.Close()
	}
	_, err := p.stdin.WriteString(endOfFile)
	return err
}

func (p *process) signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // The group may have ended.
	}
}

// wait sends the output until the command is over or ctx ends. Either way it leaves nothing of the process group.
func (p *process) wait(ctx context.Context, send func(*agentapi.Output) error) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var sending sync.Mutex
	var pumps sync.WaitGroup
	defer pumps.Wait()
	for _, file := range p.outputs() {
		pumps.Go(func() {
			p.pump(file, func(data []byte) {
				output := &agentapi.Output{Stdout: data}
				if file == p.stderr {
					output = &agentapi.Output{Stderr: data}
				}
				sending.Lock()
				defer sending.Unlock()
				if send(output) != nil {
					hangUp()
				}
			})
		})
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		<-p.exited
		for _, file := range p.outputs() {
			_ = file.SetReadDeadline(time.Now().Add(lingering)) // It fails only once the file is closed.
		}
		pumps.Wait()
	}()
	select {
	case <-over:
	case <-ctx.Done():
	}
	gone := ctx.Err() != nil
	code := p.end()
	if gone {
		return code, errGone
	}
	return code, nil
}

func (p *process) outputs() []*os.File {
	if p.stderr == nil {
		return []*os.File{p.stdout}
	}
	return []*os.File{p.stdout, p.stderr}
}

func (p *process) pump(file *os.File, send func([]byte)) {
	buffer := make([]byte, agentapi.ChunkBytes)
	for lastChance := false; ; {
		n, err := file.Read(buffer)
		switch {
		case n > 0:
			send(buffer[:n])
			lastChance = false
		case errors.Is(err, os.ErrDeadlineExceeded) && !lastChance:
			// The deadline may have passed while a slow client held up send, with output still unread.
			lastChance = true
			_ = file.SetReadDeadline(time.Now().Add(lingering))
		default:
			return
		}
	}
}

// end kills what is left of the process group, and returns the leader's exit code.
func (p *process) end() int {
	p.signal(syscall.SIGHUP)
	closeAll(p.stdin, p.stdout, p.stderr)
	select {
	case <-p.exited:
	case <-time.After(hangUpGrace):
	}
	p.signal(syscall.SIGKILL)
	<-p.exited
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaped = true
	_ = p.cmd.Wait() // ProcessState has the outcome.
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}
