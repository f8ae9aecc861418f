// Package sim simulates mean-field linear-quadratic games, either in the
// mean-field (McKean–Vlasov) limit or with a given number of agents.
//
// [Simulate] runs one policy, and returns a trajectory and an estimate of the
// cost. A [Simulator] runs a batch of rollouts, each with its own gains, and is
// all that model-free training sees of a plant. [New] makes one from a game;
// implement the interface to learn on a plant of your own.
//
// A seed gives the same result for any number of workers.
package sim
