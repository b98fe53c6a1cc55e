package simulate

// validate screens every path before it calls any, and then calls them all.
func (r *run) validate() error {
	entries := r.takingPart(r.cluster.validating)
	paths := make([]Path, len(entries))
	views := make([]*view, len(entries))
	stoppedByMutator := r.result.Status != nil
	for i, e := range entries {
		if stoppedByMutator {
			paths[i] = Path{Path: e.path, SkippedBy: ByEarlierPath}
			continue
		}
		var err error
		paths[i], views[i], err = r.screen(e)
		if err != nil {
			return err
		}
	}
	stoppedByCondition := r.result.Status != nil
	for i, e := range entries {
		switch {
		case views[i] == nil:
		case stoppedByCondition && !r.cluster.options.ReportAll:
			paths[i].SkippedBy = ByEarlierPath
		default:
			paths[i], _ = r.call(e, views[i])
		}
	}
	r.result.Paths = append(r.result.Paths, paths...)
	return nil
}
