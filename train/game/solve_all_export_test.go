package game

// SolveAllAndCount is SolveAll, with the number of games that were solved in lanes.
var SolveAllAndCount = solveAll
