package archive

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

var (
	errHeader   = backuptask.Damaged.Errorf("the file's header is damaged, or it is not a backup; use another backup")
	errCutShort = backuptask.Damaged.Errorf("the backup is cut short; copy it again, or use another backup")
	errAltered  = backuptask.Damaged.Errorf("the backup's content has changed since it was written; use another backup")
	errTrailing = backuptask.Damaged.Errorf("other bytes follow the end of the backup; copy it again, or use another backup")
)

// source is the stored file. It remembers how reading it ended, which age's errors do not tell.
type source struct {
	file   io.Reader
	stored *digest
	// ended is set once more was asked for than the file holds.
	ended bool
	err   error
}

func (s *source) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.file.Read(p)
	_, _ = s.stored.Write(p[:n]) // A hash takes everything.
	switch {
	case err == io.EOF && n > 0:
		return n, nil
	case err == io.EOF: // A wrapped EOF is a broken connection.
		s.ended = true
	case backuptask.FailureOf(err) != "": // A reader that also copies the file knows whether the copy has failed.
		s.err = err
	case err != nil:
		s.err = backuptask.StorageFailed.Errorf("reading the backup: %w", err)
		return n, s.err
	}
	return n, err
}

// blame explains a failure of age. Its own errors are not passed on, as they quote the file, which may be any file.
func (s *source) blame(otherwise error) error {
	switch {
	case s.err != nil:
		return s.err
	case s.ended:
		return errCutShort
	}
	return otherwise
}

// unsealed is what age lets through.
type unsealed struct {
	*source
	plain io.Reader
	bytes int64
}

func unseal(file io.Reader, keys backupkey.Keys) (*unsealed, error) {
	const intro = "age-encryption.org/"
	s := &source{file: file, stored: newDigest()}
	start := make([]byte, len(intro))
	if n, _ := io.ReadFull(s, start); !bytes.HasPrefix([]byte(intro), start[:n]) {
		return nil, errHeader
	} else if n < len(intro) {
		return nil, s.blame(errHeader)
	}
	plain, err := age.Decrypt(io.MultiReader(bytes.NewReader(start), s), opener(keys))
	switch {
	case backuptask.FailureOf(err) == backuptask.WrongKey:
		return nil, err
	case err != nil:
		return nil, s.blame(errHeader)
	}
	return &unsealed{source: s, plain: plain}, nil
}

func (u *unsealed) Read(p []byte) (int, error) {
	n, err := u.plain.Read(p)
	u.bytes += int64(n)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is no clean end.
		err = u.blame(errAltered)
	}
	return n, err
}

// finish reads the padding, and the end of the file.
func (u *unsealed) finish() error {
	rest := make([]byte, padding(u.bytes))
	if _, err := io.ReadFull(u, rest); err != nil {
		return malformed(err, "its padding is missing")
	}
	if len(bytes.Trim(rest, "\x00")) > 0 {
		return errTrailing
	}
	if _, err := io.ReadFull(u.plain, make([]byte, 1)); u.err != nil || !errors.Is(err, io.EOF) {
		return u.blame(errTrailing)
	}
	return nil
}

// malformed returns err if its cause is known. Otherwise the file is as it was written, and breaks the format's rules.
func malformed(err error, problem string) error {
	if backuptask.FailureOf(err) != "" {
		return err
	}
	return backuptask.Damaged.Errorf("the file decrypts, but is not a whole backup: %s", problem)
}
