package access

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Mechanism is the SASL name of the only way to give a password.
const Mechanism = "SCRAM-SHA-256"

// The SCRAM parameters and the limit on a password are the same as PostgreSQL's.
const (
	iterations       = 4096
	saltBytes        = 16
	nonceBytes       = 18
	maxPasswordBytes = 1024
)

var (
	hashedWithSCRAM = regexp.MustCompile(`^SCRAM-SHA-256\$(\d+):([^$]+)\$([^:]+):(.+)$`)
	hashedWithMD5   = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

func randomBytes(random func() uint64, n int) (bytes []byte) {
	for len(bytes) < n {
		bytes = binary.LittleEndian.AppendUint64(bytes, random())
	}
	return bytes[:n]
}

// NewVerifier salts and hashes a password. It also accepts one that the client has already hashed, as psql's
// \password does.
func NewVerifier(password string, random func() uint64) (*catalog.Verifier, error) {
	switch {
	case len(password) > maxPasswordBytes:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a password can have at most %d bytes", maxPasswordBytes)
	case hashedWithMD5.MatchString(password):
		return nil, sqlerr.Unsupported("a password hashed with MD5")
	case strings.HasPrefix(password, Mechanism+"$"):
		return parseVerifier(password)
	}
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil { // if SASLprep refuses a password, clients use it unnormalized
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
		if err != nil {
			return nil, err
		}
	}
	salt := randomBytes(random, saltBytes)
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
	return &catalog.Verifier{Iterations: iterations, Salt: salt, StoredKey: stored.StoredKey, ServerKey: stored.ServerKey}, err
}

func parseVerifier(text string) (*catalog.Verifier, error) {
	if parts := hashedWithSCRAM.FindStringSubmatch(text); parts != nil {
		var v catalog.Verifier
		var errs [4]error
		v.Iterations, errs[0] = strconv.Atoi(parts[1])
		v.Salt, errs[1] = base64.StdEncoding.DecodeString(parts[2])
		v.StoredKey, errs[2] = base64.StdEncoding.DecodeString(parts[3])
		v.ServerKey, errs[3] = base64.StdEncoding.DecodeString(parts[4])
		if errors.Join(errs[:]...) == nil && v.Iterations > 0 && len(v.StoredKey) == sha256.Size && len(v.ServerKey) == sha256.Size {
			return &v, nil
		}
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the password starts as a SCRAM verifier does, but is not one")
}

// Decoy returns a verifier for a user that does not exist, which no password matches. Its salt is the same
// each time for a name and a secret, so that a client cannot tell from it whether the user exists.
func Decoy(name string, secret [2]uint64) *catalog.Verifier {
	seed := binary.LittleEndian.AppendUint64(nil, secret[0])
	seed = binary.LittleEndian.AppendUint64(seed, secret[1])
	salt := sha256.Sum256(append(seed, name...))
	nothing := make([]byte, sha256.Size)
	return &catalog.Verifier{Iterations: iterations, Salt: salt[:saltBytes], StoredKey: nothing, ServerKey: nothing}
}

// Challenge starts the server's side of an exchange in which a client proves that it has the password.
func Challenge(v *catalog.Verifier, random func() uint64) (*scram.ServerConversation, error) {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		return scram.StoredCredentials{
			KeyFactors: scram.KeyFactors{Salt: string(v.Salt), Iters: v.Iterations}, StoredKey: v.StoredKey, ServerKey: v.ServerKey,
		}, nil
	})
	if err != nil {
		return nil, err
	}
	nonce := func() string { return base64.StdEncoding.EncodeToString(randomBytes(random, nonceBytes)) }
	return server.WithNonceGenerator(nonce).NewConversation(), nil
}
