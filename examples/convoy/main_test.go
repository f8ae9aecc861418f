package main

func Example() {
	main()
	// Output:
	//  0 s: furthest cart 6.00 m from its place, at a limit: true
	//  3 s: furthest cart 4.41 m from its place, at a limit: false
	//  6 s: furthest cart 0.28 m from its place, at a limit: false
	//  9 s: furthest cart 0.09 m from its place, at a limit: false
	// 12 s: furthest cart 0.09 m from its place, at a limit: false
	// 15 s: furthest cart 0.09 m from its place, at a limit: false
}
