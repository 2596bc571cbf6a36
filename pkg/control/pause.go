package control

import "time"

// Pause is a brake set by an operator.
type Pause struct {
	// Group is empty for all groups.
	Group string `json:"group,omitempty"`
	// All stops scale-up as well as scale-down.
	All   bool      `json:"all,omitempty"`
	Since time.Time `json:"since"`
	// Until is zero for a pause that lasts until it is lifted.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}
