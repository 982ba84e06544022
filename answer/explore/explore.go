// Package explore answers one what-if after another on the same log, as simulate would, and keeps what they share.
package explore

import (
	"context"
	"errors"
	"maps"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Explorer holds a log and its policy. It is safe for concurrent use.
type Explorer struct {
	Controls []Control

	setup    recommend.Setup
	settings *recommend.Settings

	// busy lets one question at a time have the cores and the memory, and guards the rest.
	busy *semaphore.Weighted
	// asLogged is kept for good, and imagined until the conditions change.
	asLogged, imagined *today
	searched           map[[2]int]*recommend.Result
}

// today is the current policy under some conditions.
type today struct {
	*experiment.Experiment
	// courses holds those of the workloads that were looked at.
	courses map[string]Course
}

// New starts from an experiment on the log as it was.
func New(setup recommend.Setup) (x *Explorer, err error) {
	x = &Explorer{setup: setup, busy: semaphore.NewWeighted(1), searched: map[[2]int]*recommend.Result{}}
	if x.settings, err = setup.Settings(); err != nil {
		return nil, err
	}
	x.Controls, x.asLogged = x.listControls(), &today{setup.Experiment, map[string]Course{}}
	return x, nil
}

func (t *today) course(workload string) (c Course, err error) {
	c, known := t.courses[workload]
	if !known {
		if c, err = courseOf(t.Experiment, t.Current, workload); err == nil {
			t.courses[workload] = c
		}
	}
	return c, err
}

// Answer is what the controls' position would have got, beside today's policy under the same conditions.
type Answer struct {
	*experiment.Result
	Experiment *experiment.Experiment
	// Workload is the one that is looked at.
	Workload string
	Edits    []recommend.Edit
	Diff     gateway.Diff
	Monthly  experiment.MonthlyCost
	// Today and Tried are the workload's courses under the two policies.
	Today, Tried Course
}

// Idle returns the IDs of the controls that have no effect in a position.
func (x *Explorer) Idle(p Position) map[string]bool {
	idle := map[string]bool{FaultKind: p[FaultRoute] == 0, FaultLength: p[FaultRoute] == 0}
	r, _ := x.revise(p) // a mix that the gateway refuses has idle settings too
	for i, is := range r.Idle {
		idle[settingID(i)] = is
	}
	return idle
}

func (x *Explorer) revise(p Position) (recommend.Revised, error) {
	at := make([]int, len(x.settings.List))
	for i := range at {
		at[i] = p[settingID(i)]
	}
	return x.settings.Revise(at)
}

// Diff returns a position's settings as a change to the user's own file.
func (x *Explorer) Diff(p Position) (gateway.Diff, error) {
	r, err := x.revise(p)
	if err != nil {
		return gateway.Diff{}, err
	}
	return x.setup.Config.Diff(r.Revision)
}

// Policy returns them as a hindcast policy. A gateway's config is never handed out whole, since it may hold keys.
func (x *Explorer) Policy(p Position) ([]byte, error) {
	r, err := x.revise(p)
	if err != nil {
		return nil, err
	}
	return x.setup.Config.EditedPolicy(r.From, r.To)
}

// Try replays a position.
func (x *Explorer) Try(ctx context.Context, p Position) (*Answer, error) {
	revised, err := x.revise(p)
	if err != nil {
		return nil, err
	}
	if err := x.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer x.busy.Release(1)
	t, err := x.under(ctx, p)
	if err != nil {
		return nil, err
	}
	a := &Answer{Experiment: t.Experiment, Workload: x.Value(p, Workload), Edits: revised.Edits}
	var jobs errgroup.Group
	jobs.Go(func() (err error) {
		a.Result, err = t.Try(ctx, experiment.Candidate{Policy: revised.To})
		return err
	})
	jobs.Go(func() (err error) {
		if a.Today, err = t.course(a.Workload); err != nil || a.Edits == nil {
			a.Tried = a.Today
			return err
		}
		if a.Tried, err = courseOf(t.Experiment, t.Deploy(revised.To), a.Workload); err == nil {
			a.Diff, err = x.setup.Config.Diff(revised.Revision)
		}
		return err
	})
	if err := jobs.Wait(); err != nil {
		return nil, err
	}
	if a.Workloads[a.Workload] == nil {
		return nil, errors.New("so little traffic leaves no request of this workload")
	}
	a.Monthly = t.Monthly(a.Workloads)
	return a, nil
}

func (x *Explorer) under(ctx context.Context, p Position) (*today, error) {
	c := x.conditions(p)
	switch {
	case !c.Changed():
		return x.asLogged, nil
	case x.imagined != nil && x.imagined.Conditions.String() == c.String():
		return x.imagined, nil
	}
	x.imagined = nil // to free its traffic first
	e, err := x.asLogged.Under(ctx, c)
	if err != nil {
		return nil, err
	}
	x.imagined = &today{e, map[string]Course{}}
	return x.imagined, nil
}

// Recommend searches as the command does, from today's policy on the log as it was. It returns the position with the settings that it found.
func (x *Explorer) Recommend(ctx context.Context, p Position) (Position, *recommend.Result, error) {
	q, err := x.question(p)
	if err == nil {
		err = x.busy.Acquire(ctx, 1)
	}
	if err != nil {
		return p, nil, err
	}
	defer x.busy.Release(1)
	asked := [2]int{p[Goal], p[MaxCost]}
	if x.searched[asked] == nil {
		if x.searched[asked], err = recommend.Run(ctx, q); err != nil {
			delete(x.searched, asked)
			return p, nil, err
		}
	}
	at, err := x.settings.Recommended(x.searched[asked])
	p = maps.Clone(p)
	for i := range at {
		p[settingID(i)] = at[i]
	}
	return p, x.searched[asked], err
}
