// Package cloudtest starts local stand-ins for cloud object stores, for integration tests.
// The programs must be on PATH. Each listens on loopback, with static credentials.
package cloudtest

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is the bucket or container that each stand-in starts with.
const Bucket = "freshet"

const (
	user     = "freshet"
	password = "freshet-test-password"
)

// Variables are the environment variables that reach a stand-in.
type Variables map[string]string

// Get has the form of os.Getenv.
func (v Variables) Get(name string) string { return v[name] }

// Ports are taken in turn from below those that the system picks for itself. So none is given out
// twice before its server starts, nor taken by a connection while that server is down.
const firstPort, ports = 10_000, 10_000

var portsTaken atomic.Int64

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// Test processes that run side by side start far apart.
	start := int64(os.Getpid()) * 997
	for range ports {
		address := fmt.Sprint("127.0.0.1:", firstPort+(start+portsTaken.Add(1))%ports)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// StartMinIO runs MinIO until the test ends.
func StartMinIO(t testing.TB) Variables {
	t.Helper()
	address := FreeAddress(t)
	command := exec.Command("minio", "server", "--quiet", "--address", address, t.TempDir())
	start(t, command, "MINIO_ROOT_USER="+user, "MINIO_ROOT_PASSWORD="+password, "MINIO_BROWSER=off", "MINIO_UPDATE=off")
	client, err := minio.New(address, &minio.Options{
		Creds:  credentials.NewStaticV4(user, password, ""),
		Region: "us-east-1",
	})
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error { return client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{}) })
	return Variables{"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": password, "AWS_ENDPOINT_URL": "http://" + address}
}

// StartAzurite runs Azurite's blob service until the test ends.
func StartAzurite(t testing.TB) Variables {
	t.Helper()
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	key := base64.StdEncoding.EncodeToString([]byte(password))
	command := exec.Command("azurite-blob", "--silent", "--inMemoryPersistence", "--skipApiVersionCheck",
		"--disableTelemetry", "--blobHost", host, "--blobPort", port)
	start(t, command, "AZURITE_ACCOUNTS="+user+":"+key)
	connection := fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=http://%s/%s;",
		user, key, address, user)
	client, err := container.NewClientFromConnectionString(connection, Bucket, nil)
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error {
		_, err := client.Create(context.Background(), nil)
		return err
	})
	return Variables{"AZURE_STORAGE_CONNECTION_STRING": connection}
}

func start(t testing.TB, command *exec.Cmd, variables ...string) {
	t.Helper()
	command.Env, command.Dir = append(os.Environ(), variables...), t.TempDir()
	if err := command.Start(); err != nil {
		t.Fatalf("%v (make integration installs it)", err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill() // it may have exited
		_ = command.Wait()         // reports the kill
	})
}

func eventually(t testing.TB, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
