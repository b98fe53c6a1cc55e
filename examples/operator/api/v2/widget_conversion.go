package v2

// Hub marks the version that every other is converted through.
func (*Widget) Hub() {}
