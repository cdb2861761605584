//go:build integration

package nexmark

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

var schemas = map[string]string{
	"person": "id BIGINT, name STRING, city STRING, state STRING, dateTime TIMESTAMP",
	"auction": "id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, " +
		"dateTime TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra STRING",
	"bid": "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, dateTime TIMESTAMP, extra STRING",
}

type person struct {
	ID       int       `json:"id"`
	Name     string    `json:"name"`
	City     string    `json:"city"`
	State    string    `json:"state"`
	DateTime time.Time `json:"dateTime"`
}

type auction struct {
	ID          int       `json:"id"`
	ItemName    string    `json:"itemName"`
	Description string    `json:"description"`
	InitialBid  int       `json:"initialBid"`
	Reserve     int       `json:"reserve"`
	DateTime    time.Time `json:"dateTime"`
	Expires     time.Time `json:"expires"`
	Seller      int       `json:"seller"`
	Category    int       `json:"category"`
	Extra       string    `json:"extra"`
}

type bid struct {
	Auction  int       `json:"auction"`
	Bidder   int       `json:"bidder"`
	Price    int       `json:"price"`
	Channel  string    `json:"channel"`
	URL      string    `json:"url"`
	DateTime time.Time `json:"dateTime"`
	Extra    string    `json:"extra"`
}

const (
	batches, eventsPerBatch = 5, 4000
	sideRows                = 300
)

// site makes an auction site's events.
type site struct {
	*rand.Rand
	people, auctions int
}

// writeEvents gives each stream a folder with a file for each batch. Of 50 events, one is a person, three are
// auctions and the rest are bids. They cross the hour at which dusk becomes day, and no two have the same time.
func writeEvents(t *testing.T, dir string) {
	s := &site{Rand: rand.New(rand.NewPCG(1, 2))}
	start := time.Date(2025, 1, 1, 7, 58, 30, 0, time.UTC)
	for batch := range batches {
		var people []person
		var auctions []auction
		var bids []bid
		for i := batch * eventsPerBatch; i < (batch+1)*eventsPerBatch; i++ {
			// The disorder is within the jobs' delay.
			now := start.Add(time.Duration(i)*10_001*time.Microsecond - time.Duration(s.IntN(3))*time.Second)
			switch {
			case i%50 == 0:
				people = append(people, s.newPerson(now))
			case i%50 <= 3:
				auctions = append(auctions, s.newAuction(now))
			default:
				bids = append(bids, s.newBid(now))
			}
		}
		name := fmt.Sprintf("%02d.jsonl", batch)
		writeLines(t, filepath.Join(dir, "person", name), people)
		writeLines(t, filepath.Join(dir, "auction", name), auctions)
		writeLines(t, filepath.Join(dir, "bid", name), bids)
	}
	var side strings.Builder
	side.WriteString("key,value\n")
	for key := range sideRows {
		fmt.Fprintf(&side, "%d,value-%[1]d\n", 2*key)
	}
	rig.WriteFile(t, filepath.Join(dir, "side.csv"), side.String())
}

func writeLines[Event person | auction | bid](t *testing.T, path string, events []Event) {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	for _, event := range events {
		rig.Must(t, encoder.Encode(event))
	}
	rig.WriteFile(t, path, lines.String())
}

func (s *site) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *site) text() string { return fmt.Sprintf("%x", s.Uint64()) }

// price has few values, so that the highest bids tie.
func (s *site) price() int { return int(math.Pow(10, 2+float64(s.IntN(600))/100)) }

// recent returns an id that is hot, or near the newest. It may be yet to come.
func (s *site) recent(newest int) int {
	if s.IntN(2) == 0 {
		return newest - newest%20
	}
	return max(0, newest+5-s.IntN(100))
}

func (s *site) newPerson(now time.Time) person {
	s.people++
	return person{s.people, s.text(), s.oneOf("Bend", "Boise", "Kent"), s.oneOf("AZ", "CA", "ID", "OR", "WA"), now}
}

func (s *site) newAuction(now time.Time) auction {
	s.auctions++
	initial, expires := s.price(), now.Add(time.Duration(1+s.IntN(20))*time.Second)
	return auction{
		s.auctions, s.text(), s.text(), initial, initial + s.price(), now, expires,
		s.recent(s.people), 10 + s.IntN(5), s.text(),
	}
}

func (s *site) newBid(now time.Time) bid {
	channel := s.IntN(50)
	url := fmt.Sprintf("https://www.example.com/%x/%x/%x/item.htm?query=1", channel, channel*7, channel*31)
	if channel%5 > 0 {
		url += fmt.Sprint("&channel_id=", channel)
	}
	name := s.oneOf("Apple", "Google", "Facebook", "Baidu", fmt.Sprint("channel-", channel))
	return bid{s.recent(s.auctions), s.recent(s.people), s.price(), name, url, now, s.text()}
}
