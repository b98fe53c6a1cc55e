package main

func Example() {
	main()
	// Output:
	// labelled    allowed
	// unlabelled  patched: [{"op":"add","path":"/metadata/labels","value":{"team":"unassigned"}}]
	// unpinned    denied: pin the image shop:latest
}
