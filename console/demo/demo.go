// Package demo sets up a small shop in a database and keeps it busy, through plain SQL.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	writeInterval = 200 * time.Millisecond
	// settleTime lets the burst of setting up pass, or it would dwarf all else on the charts.
	settleTime = 3 * time.Second
	// keptOrders bounds the memory of a demo that is left running.
	keptOrders = 100_000
)

//go:embed shop.sql
var shop string

// Start creates the shop, and places orders until the context ends. The channel is closed once it has stopped.
func Start(ctx context.Context, url string) (stopped <-chan struct{}, err error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }() // the socket is closed whatever happens
	for statement := range strings.SplitSeq(strings.TrimSuffix(shop, ";\n"), ";\n") {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return nil, fmt.Errorf("set up the demo: %w", err)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		t := orderWriter{url: url}
		for ; ctx.Err() == nil; time.Sleep(writeInterval) {
			// The user may pause or drop anything, or end this session. The next round tries again.
			_ = t.placeOrders(ctx)
		}
		if t.conn != nil {
			_ = t.conn.Close(ctx)
		}
	}()
	time.Sleep(settleTime)
	return done, nil
}

// An orderWriter places the shop's orders, and connects again whenever its connection is lost.
type orderWriter struct {
	url            string
	conn           *pgconn.PgConn
	rounds, orders int
}

// placeOrders writes one round's orders, whose number rises and falls in waves.
func (t *orderWriter) placeOrders(ctx context.Context) error {
	if t.conn == nil || t.conn.IsClosed() {
		conn, err := pgconn.Connect(ctx, t.url+"&application_name=shop")
		if err != nil {
			return err
		}
		t.conn = conn
	}
	t.rounds++
	first := t.orders + 1
	t.orders += int(250 + 140*math.Sin(float64(t.rounds)/14) + 70*math.Sin(float64(t.rounds)/5))
	err := t.conn.Exec(ctx, fmt.Sprintf(`INSERT INTO orders
		SELECT n, floor(40 * random() * random()), (ARRAY['Lisbon', 'Osaka', 'Nairobi', 'Quito', 'Oslo', 'Perth'])[1 + floor(6 * random())::int],
			1 + floor(5 * random()), now()
		FROM generate_series(%d, %d) n`, first, t.orders)).Close()
	if err != nil || t.orders <= keptOrders {
		return err
	}
	return t.conn.Exec(ctx, fmt.Sprintf("DELETE FROM orders WHERE id BETWEEN %d AND %d",
		first-keptOrders, t.orders-keptOrders)).Close()
}
