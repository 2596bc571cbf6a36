package fit

// checkPorts compares addresses as text, as the scheduler does, so "::" is no wildcard.
func checkPorts(q *Query, h *Host, why *Refusal) bool {
	for _, want := range q.Kind.Ports {
		for _, p := range h.Pods {
			for _, taken := range p.Kind.Ports {
				if want.Number == taken.Number && want.Protocol == taken.Protocol && (want.IP == taken.IP || want.IP == "" || taken.IP == "") {
					if taken.IP == "" {
						q.trial.runOut(shortageKey{HostPort, want.Protocol, want.Number}, h)
					}
					return why.set(HostPort, want.Protocol, int64(want.Number), 0)
				}
			}
		}
	}
	return true
}
