package wire

import (
	"context"
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

const (
	// decodedPerByte sizes the budget for decoded objects from that for bodies.
	decodedPerByte = 4

	// smallDecoded is what a review may decode without a share of the budget.
	smallDecoded = 1 << 20
)

// TryReserve takes the room to decode all that b holds into t, if that is free and needs
// no closer look. It goes by a rough bound, so after a no, call AwaitRoom.
func (b *Body) TryReserve(t *codec.Type) bool {
	if b.noRoom || slices.Contains(b.roomFor, t) {
		return !b.noRoom
	}
	bound := t.Bound(b.Bytes)
	switch {
	case bound > b.MaxDecoded:
		b.noRoom = true
	case bound > smallDecoded:
		b.noRoom = !b.room.tryAdd(&b.intake.decoded, bound)
	}
	b.roomFor = append(b.roomFor, t)
	return !b.noRoom
}

// AwaitRoom gives up the room that b has, so nothing decoded may be left, and
// waits until there is room for size bytes. More than the budget runs alone.
func (b *Body) AwaitRoom(ctx context.Context, size int64) *Refusal {
	b.room.release()
	if size > smallDecoded && !b.await(ctx, &b.room, &b.intake.decoded, min(size, b.intake.decoded.size)) {
		return Crowded()
	}
	return nil
}
