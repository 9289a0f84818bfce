// Goroutines, growing stacks, garbage, a recovered fault and a child process.
package main

import (
	"fmt"
	"os/exec"
	"sync"
)

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 20)
	for index := range results {
		group.Add(1)
		go func(own int) {
			defer group.Done()
			lists := map[int][]int{}
			for round := 0; round < 20000; round++ {
				lists[round%100] = make([]int, 20)
			}
			results[own] = fibonacci(27) + descend(10000) + len(lists)
		}(index)
	}
	group.Wait()
	output, _ := exec.Command("echo", "child").Output()
	defer func() { fmt.Println(results, string(output), recover()) }()
	var nowhere *int
	*nowhere = 1
}
