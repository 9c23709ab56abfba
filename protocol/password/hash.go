// Package password hashes passwords, and checks them for a server with many clients.
//
// A hash is PBKDF2 with SHA-256. Unlike bcrypt it takes passwords of any length,
// and unlike Argon2 it needs no memory that a full server may lack.
package password

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

const (
	// Rounds is the usual cost of a hash: about a tenth of a second.
	Rounds = 600_000
	// MaxBytes is the longest password, which fits any request to log in.
	MaxBytes = 1024
)

// Hash is a salted hash of a password. Hashes are equal only if one is a copy of the other.
type Hash struct {
	rounds int
	salt   [16]byte
	key    [sha256.Size]byte
}

// New hashes a password with a new salt.
func New(password string, rounds int) Hash {
	h := Hash{rounds: rounds}
	_, _ = rand.Read(h.salt[:]) // It never fails.
	copy(h.key[:], h.derive(password))
	return h
}

// The text has nothing that a shell, HCL or a template would expand.
var hashText = regexp.MustCompile(`^pbkdf2-sha256:([1-9]\d{3,6}):([0-9a-f]{32}):([0-9a-f]{64})$`)

// Parse reads what String writes. Its error does not repeat the text, which may be a password.
func Parse(text string) (h Hash, err error) {
	parts := hashText.FindStringSubmatch(text)
	if parts == nil {
		return h, errors.New("this is not a whole hash: make one with ffkv-cli hash-password")
	}
	h.rounds, err = strconv.Atoi(parts[1])
	_, saltErr := hex.Decode(h.salt[:], []byte(parts[2]))
	_, keyErr := hex.Decode(h.key[:], []byte(parts[3]))
	return h, errors.Join(err, saltErr, keyErr)
}

func (h Hash) String() string { return fmt.Sprintf("pbkdf2-sha256:%d:%x:%x", h.rounds, h.salt, h.key) }

// Matches takes as long as making the hash did.
func (h Hash) Matches(password string) bool {
	return subtle.ConstantTimeCompare(h.derive(password), h.key[:]) == 1
}

func (h Hash) derive(password string) []byte {
	key, _ := pbkdf2.Key(sha256.New, password, h.salt[:], h.rounds, len(h.key)) // Only other lengths are refused.
	return key
}
