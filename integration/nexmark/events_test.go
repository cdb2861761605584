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

// shape says how many events there are, and what they are like.
type shape struct {
	batches, eventsPerBatch int
	// apart is the time between events, each of which may be some seconds early.
	apart           time.Duration
	disorderSeconds int
	longestAuction  time.Duration
	// Every hotEvery-th id is hot for a while. These count the values that a field can have.
	hotEvery, activeBidders, prices, channels, sideRows int
	// textScale is the length of the shortest texts.
	textScale int
}

var (
	// small has few prices, so that the highest bids tie, and its disorder is within the jobs' delay.
	small = shape{
		batches: 5, eventsPerBatch: 4000, apart: 10_001 * time.Microsecond, disorderSeconds: 2,
		longestAuction: 20 * time.Second, hotEvery: 20, activeBidders: 100, prices: 600, channels: 50, sideRows: 300,
		textScale: 4,
	}
	// large has the sizes and the rates that are usual for the benchmark.
	large = shape{
		batches: 10, eventsPerBatch: 500_000, apart: 100 * time.Microsecond, longestAuction: time.Second / 3,
		hotEvery: 100, activeBidders: 1000, prices: 1_000_000, channels: 10_000, sideRows: 10_000, textScale: 12,
	}
)

// site makes an auction site's events.
type site struct {
	*rand.Rand
	shape
	people, auctions int
}

// writeEvents gives each stream a folder with a file for each batch. Of 50 events, one is a person, three are
// auctions and the rest are bids. They cross the hour at which dusk becomes day, and no two have the same time.
func writeEvents(t *testing.T, dir string, like shape) {
	s := &site{Rand: rand.New(rand.NewPCG(1, 2)), shape: like}
	start := time.Date(2025, 1, 1, 7, 58, 30, 0, time.UTC)
	for batch := range s.batches {
		var people []person
		var auctions []auction
		var bids []bid
		for i := batch * s.eventsPerBatch; i < (batch+1)*s.eventsPerBatch; i++ {
			now := start.Add(time.Duration(i)*s.apart - time.Duration(s.IntN(s.disorderSeconds+1))*time.Second)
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
	for key := range s.sideRows {
		fmt.Fprintf(&side, "%d,value-%[1]d\n", key+key/100)
	}
	rig.WriteFile(t, filepath.Join(dir, "side.csv"), side.String())
}

func writeLines[Event person | auction | bid](t *testing.T, path string, events []Event) {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		rig.Must(t, encoder.Encode(event))
	}
	rig.WriteFile(t, path, lines.String())
}

func (s *site) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *site) text(size int) string {
	// A long text repeats itself, so that it can be compressed as a real one can.
	word := fmt.Sprintf("%016x%016x", s.Uint64(), s.Uint64())
	return strings.Repeat(word, size*s.textScale/len(word)+1)[:size*s.textScale]
}

func (s *site) price() int { return int(math.Pow(10, 2+6*float64(s.IntN(s.prices))/float64(s.prices))) }

// recent returns an id that is hot, but for one time in so many, when it is near the newest. It may be yet to come.
func (s *site) recent(newest, coldOneIn, active int) int {
	if s.IntN(coldOneIn) > 0 {
		return newest - newest%s.hotEvery
	}
	return max(0, newest+5-s.IntN(active))
}

func (s *site) recentPerson() int { return s.recent(s.people, 4, s.activeBidders) }

func (s *site) newPerson(now time.Time) person {
	s.people++
	return person{s.people, s.text(1), s.oneOf("Bend", "Boise", "Kent"), s.oneOf("AZ", "CA", "ID", "OR", "WA"), now}
}

func (s *site) newAuction(now time.Time) auction {
	s.auctions++
	initial := s.price()
	expires := now.Add(s.longestAuction * time.Duration(1+s.IntN(20)) / 20).Truncate(time.Microsecond)
	return auction{
		s.auctions, s.text(1), s.text(4), initial, initial + s.price(), now, expires,
		s.recentPerson(), 10 + s.IntN(5), s.text(32),
	}
}

func (s *site) newBid(now time.Time) bid {
	channel := s.IntN(s.channels)
	url := fmt.Sprintf("https://www.example.com/%x/%x/%x/item.htm?query=1", channel, channel*7, channel*31)
	if channel%5 > 0 {
		url += fmt.Sprint("&channel_id=", channel)
	}
	name := s.oneOf(s.oneOf("Apple", "Google", "Facebook", "Baidu"), fmt.Sprint("channel-", channel))
	return bid{s.recent(s.auctions, 2, 100), s.recentPerson(), s.price(), name, url, now, s.text(6)}
}
