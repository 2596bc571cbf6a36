package fit

// Commit makes every change so far final, and voids all marks. It keeps the undo log of a long trial small.
func (t *Trial) Commit() { t.log = t.log[:0] }
