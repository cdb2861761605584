//go:build integration

package whole

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const shopPartitions = 3

// shop makes up an order for each second of event time, and their payments. Both come out of order,
// though by far less than the examples' delays, so that no record is late whatever the batches are.
type shop struct {
	orders, payments string
	random           *rand.Rand
	second           int
	// due holds the messages that are to be sent at each second.
	due map[int][]*kgo.Record
}

func newShop(orders, payments string) *shop {
	return &shop{orders: orders, payments: payments, random: rand.New(rand.NewPCG(5, 6)), due: map[int][]*kgo.Record{}}
}

// shopTime starts shortly before a midnight.
func shopTime(second int) string {
	return time.Date(2025, 3, 1, 23, 27, second, 0, time.UTC).Format(time.RFC3339)
}

func (s *shop) send(topic string, second int, value string) {
	record := &kgo.Record{Topic: topic, Partition: s.random.Int32N(shopPartitions), Value: []byte(value)}
	sent := second + s.random.IntN(30)
	s.due[sent] = append(s.due[sent], record)
}

func (s *shop) takeOrder() {
	store := []string{"oslo", "Oslo ", "rome", "lima"}[s.random.IntN(4)]
	cents := s.random.IntN(9000)
	trouble := s.random.IntN(100)
	if trouble == 0 {
		s.send(s.orders, s.second, fmt.Sprint("no order ", s.second))
		return
	}
	if trouble == 1 {
		cents = 0
	}
	amount := fmt.Sprintf("%d.%02d", cents/100, cents%100)
	order := fmt.Sprintf(`{"id":"o-%d","ts":%q,"store":%q,"amount":%s}`, s.second, shopTime(s.second), store, amount)
	s.send(s.orders, s.second, order)
	if trouble >= 95 {
		s.send(s.orders, s.second, order)
	}
	// Some payments come at either bound of the half hour, and some past it.
	for range []int{0, 1, 1, 1, 2}[s.random.IntN(5)] {
		paid := s.second + []int{0, 1800, 1801, s.random.IntN(2400), s.random.IntN(300)}[s.random.IntN(5)]
		payment := fmt.Sprintf(`{"order_id":"o-%d","ts":%q,"amount":%s}`, s.second, shopTime(paid), amount)
		s.send(s.payments, paid, payment)
	}
}

// trade produces the messages of so many seconds.
func (s *shop) trade(ctx context.Context, producer *kgo.Client, seconds int) error {
	var records []*kgo.Record
	for range seconds {
		s.takeOrder()
		records = append(records, s.due[s.second]...)
		delete(s.due, s.second)
		s.second++
	}
	return producer.ProduceSync(ctx, records...).FirstErr()
}
