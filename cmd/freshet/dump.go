package main

import (
	"context"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
)

func dumpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dump",
		Short: "Print the SQL that creates a database's objects, without their rows",
		Example: example(
			"freshet dump > dev.sql",
			"freshet dump --url postgres://root@db.example.com:4566/shop > shop.sql",
		),
		Args: cobra.NoArgs,
	}
	url := command.Flags().String("url", urlOf(defaultSQLAddress), "the database, and a superuser")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return dump(command.Context(), *url, command.OutOrStdout())
	}
	return command
}

// dump prints nothing unless it has the whole script.
func dump(ctx context.Context, url string, out io.Writer) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // The script is complete by then.
	result := conn.ExecParams(ctx, "SELECT statement FROM freshet.script ORDER BY position", nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	var script strings.Builder
	script.WriteString("\\set ON_ERROR_STOP on\n")
	for _, row := range result.Rows {
		statement := string(row[0])
		if !strings.HasPrefix(statement, `\`) { // psql would take a semicolon as a part of its command's argument
			statement += ";"
		}
		script.WriteString(statement + "\n")
	}
	_, err = io.WriteString(out, script.String())
	return err
}
