package functions

import (
	"math/rand/v2"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func randomFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "uniform(low NUMBER, high NUMBER, seed?)",
			Syntax:    "uniform(low NUMBER, high NUMBER)",
			Typing:    typeUniform,
			Summary:   "A random number from low up to high; an integer if both are.",
		},
		{
			Signature: "randstr(length INT, seed?) STRING",
			Syntax:    "randstr(length INT)",
			Typing:    unseededAfter(1),
			Varies:    expr.ByRow,
			Row:       randomText,
			Summary:   "Random ASCII letters and digits.",
		},
		{
			Signature: "shuffle(array ARRAY, seed?)",
			Syntax:    "shuffle(array ARRAY)",
			Typing:    unseededAfter(1),
			Varies:    expr.ByRow,
			Row:       shuffle,
			Summary:   "The elements in a random order.",
		},
	}
}

// unseededAfter refuses a seed that follows so many arguments.
func unseededAfter(count int) expr.Typing {
	return func(b *expr.Binding, n *expr.Node) *expr.Node {
		unseeded(b, &expr.Node{Op: n.Op, Pos: n.Pos, Args: n.Args[count:]})
		return n
	}
}

func typeUniform(b *expr.Binding, n *expr.Node) *expr.Node {
	unseededAfter(2)(b, n)
	low, high := n.Args[0].Type, n.Args[1].Type
	t := high
	if low.Kind > high.Kind || low.Kind == schema.Decimal && high.Kind == schema.Decimal && low.Scale > high.Scale {
		t = low
	}
	return b.Cast(expr.Means("double(low) + (double(high) - double(low)) * rand()")(b, n), t)
}

func randomText(s *expr.Step) error {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	length := s.Int(0)
	if length < 0 || length > largestValue {
		return sparkError("INVALID_PARAMETER_VALUE", "the length of randstr is from 0 to %d", largestValue)
	}
	for range length {
		s.Out.Bytes = append(s.Out.Bytes, alphabet[rand.IntN(len(alphabet))])
	}
	return s.PutBytes(nil)
}

func shuffle(s *expr.Step) error {
	order := listOrder(s)
	rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return putOrdered(s)
}
