package servers

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// The only key that an S3 server takes. The secret is unlike any other text, so that a test can search for it.
const (
	S3Key    = "hindcast-test"
	S3Secret = "s3cr3tHushV9q"
)

// S3 is rclone as an S3 server.
type S3 struct{ *Server }

// StartS3 starts one whose buckets are the folders in dir.
func StartS3(dir string) (S3, error) {
	rclone, err := Find("rclone")
	if err != nil {
		return S3{}, err
	}
	s, err := Start(func(address string) *exec.Cmd {
		return exec.Command(rclone, "serve", "s3", dir, "--config", os.DevNull, "--addr", address, "--auth-key", S3Key+","+S3Secret)
	})
	return S3{s}, err
}

// Stop is [Server.Stop], for a server that reports an interrupt in its exit code.
func (s S3) Stop() error {
	err := s.Server.Stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 128+int(syscall.SIGINT) {
		return nil
	}
	return err
}

// CloudEnv returns variables that send the cloud clients to one address, and keep them
// from looking for credentials anywhere else: in other variables, in files or in a machine's metadata.
func CloudEnv(address string) map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if cloud, _, _ := strings.Cut(name, "_"); cloud == "AWS" || cloud == "AZURE" || cloud == "GOOGLE" {
			env[name] = ""
		}
	}
	for _, setting := range [][2]string{
		{"AWS_ENDPOINT_URL", "http://" + address},
		{"AWS_ACCESS_KEY_ID", S3Key},
		{"AWS_SECRET_ACCESS_KEY", S3Secret},
		{"AWS_CONFIG_FILE", os.DevNull},
		{"AWS_SHARED_CREDENTIALS_FILE", os.DevNull},
		{"AWS_EC2_METADATA_DISABLED", "true"},
		{"STORAGE_EMULATOR_HOST", address},
		{"GOOGLE_APPLICATION_CREDENTIALS", os.DevNull},
		{"AZURE_STORAGE_IS_LOCAL_EMULATOR", "true"},
		{"AZURE_STORAGE_DOMAIN", address},
		{"AZURE_STORAGE_ACCOUNT", "account"},
		{"AZURE_STORAGE_SAS_TOKEN", "sv=2025-01-05&sig=" + S3Secret},
	} {
		env[setting[0]] = setting[1]
	}
	return env
}
