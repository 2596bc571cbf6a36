package plan

import "slices"

// Consolidate finds the nodes, busy or not, whose pods fit on the others, or nil if there are none.
func Consolidate(in *Input) *Swap {
	candidates, _ := screening{in: in, anyUtilization: true, excused: noBudget}.all(everyMember)
	spare, _ := removable(in, candidates)
	if len(spare) == 0 {
		return nil
	}
	swap := &Swap{}
	for _, c := range spare[:min(len(spare), in.Config.Consolidation.MaxNodes)] {
		swap.Remove, swap.Saving = append(swap.Remove, c.Node), swap.Saving+c.member.ListPrice
	}
	slices.Sort(swap.Remove)
	return swap
}

// without returns the input as it will be once these nodes are leaving. Its groups are copies.
func (in *Input) without(names []string) *Input {
	out := *in
	out.Leaving, out.Groups = slices.Concat(in.Leaving, names), make([]*Group, len(in.Groups))
	leaves := func(m Member) bool { return slices.Contains(names, m.Name) }
	for i, group := range in.Groups {
		rest := *group
		if slices.ContainsFunc(group.Nodes, leaves) {
			rest.Nodes = slices.DeleteFunc(slices.Clone(group.Nodes), leaves)
			rest.Spare -= len(group.Nodes) - len(rest.Nodes)
		}
		out.Groups[i] = &rest
	}
	return &out
}
