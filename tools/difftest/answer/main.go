// Command answer prints the simulation's answers for the first random clusters. It links no scheduler,
// so it is quick to build again with a rule broken.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"

	"github.com/outrigger-autoscaler/outrigger/test/fixture/random"
	"github.com/outrigger-autoscaler/outrigger/tools/difftest"
)

func main() {
	clusters := flag.Int("clusters", 1, "how many clusters to answer for")
	flag.Parse()
	answers := make([]difftest.Feasible, *clusters)
	for seed := range answers {
		answers[seed], _ = difftest.Simulate(random.Draw(uint64(seed)))
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
