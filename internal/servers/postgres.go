package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresPassword is that of the user postgres. It is unlike any other text, so that a test can search for it.
const PostgresPassword = "pw7hushQ2x"

// Postgres is a server with its own empty data, which asks every user for a password.
type Postgres struct {
	*Server
	// Bin is the folder of its programs.
	Bin string

	dir string
}

// StartPostgres starts the Postgres whose initdb is on PATH.
func StartPostgres() (*Postgres, error) {
	initdb, err := Find("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err != nil {
		return nil, err
	}
	p := &Postgres{Bin: filepath.Dir(initdb)}
	if p.dir, err = os.MkdirTemp("", "hindcast-postgres-"); err != nil {
		return nil, err
	}
	if err := p.start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	return p, nil
}

func (p *Postgres) start() (err error) {
	var owner *syscall.Credential
	if os.Getuid() == 0 { // Postgres refuses to run as root
		const nobody = 65534
		owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		c := exec.Command(filepath.Join(p.Bin, program), append(args, "-D", "data")...)
		c.Dir, c.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: owner}
		return c
	}
	if err := os.WriteFile(filepath.Join(p.dir, "password"), []byte(PostgresPassword), 0o644); err != nil {
		return err
	}
	initdb := command("initdb", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", initdb, err, output)
	}
	p.Server, err = Start(func(address string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address) // FreeAddress made it
		return command("postgres", "-h", host, "-p", port, "-k", "", "-c", "fsync=off")
	})
	if err != nil {
		return err
	}
	return p.Await(func() error { return p.Exec("postgres", "") })
}

// Stop ends the server and removes its data.
func (p *Postgres) Stop() error { return errors.Join(p.Server.Stop(), os.RemoveAll(p.dir)) }

// URL names a database, with the user postgres and its password.
func (p *Postgres) URL(database string) string {
	return "postgres://postgres:" + PostgresPassword + "@" + p.Address + "/" + database
}

// Exec runs statements in a database.
func (p *Postgres) Exec(database, statements string) error {
	return p.connected(database, func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, statements).Close() })
}

// CopyFrom runs a COPY … FROM STDIN in a database.
func (p *Postgres) CopyFrom(database, statement string, rows io.Reader) error {
	return p.connected(database, func(ctx context.Context, conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(ctx, rows, statement)
		return err
	})
}

func (p *Postgres) connected(database string, use func(context.Context, *pgconn.PgConn) error) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, p.URL(database)+"?sslmode=disable&client_encoding=UTF8")
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, conn), conn.Close(ctx))
}
