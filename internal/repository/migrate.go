package repository

import (
	"context"

	"millrace/internal/diag"
)

// migrations[i] takes a repository from version i to i+1. One that has been released never changes.
//
// The columns that end in _hash identify things whose text is stored redacted, and so may not be unique.
var migrations = []string{`
create table millrace_version (version integer not null);
insert into millrace_version values (0);

create table millrace_scenarios (hash {id} primary key, content {bytes} not null);

create table millrace_runs (
	id {id} primary key,
	jobs text not null,
	environment text not null,
	vars text not null,
	scenario {id} references millrace_scenarios,
	run_key text not null,
	key_hash {id} unique,
	attempt integer not null default 1,
	status text not null default 'running',
	started {time} not null,
	ended {time},
	rows_read bigint not null default 0,
	rows_written bigint not null default 0,
	rows_rejected bigint not null default 0,
	error text not null default ''
);
create index millrace_runs_status on millrace_runs (status, id);
create index millrace_runs_scenario on millrace_runs (scenario);

create table millrace_run_jobs (
	run {id} not null references millrace_runs on delete cascade,
	job_hash {id} not null,
	primary key (run, job_hash)
);
create index millrace_run_jobs_job on millrace_run_jobs (job_hash, run);

create table millrace_steps (
	run {id} not null references millrace_runs on delete cascade,
	step integer not null,
	path text not null,
	path_hash text not null,
	name text not null,
	attempt integer not null,
	status text not null default 'running',
	started {time} not null,
	ended {time},
	rows_read bigint not null default 0,
	rows_written bigint not null default 0,
	rows_rejected bigint not null default 0,
	rows_inserted bigint not null default 0,
	rows_updated bigint not null default 0,
	rows_deleted bigint not null default 0,
	message text not null default '',
	committing boolean not null default false,
	passed_hash text not null default '',
	primary key (run, step)
);

create table millrace_tasks (
	run {id} not null,
	step integer not null,
	task integer not null,
	name text not null,
	connection text not null,
	status text not null default 'running',
	started {time} not null,
	sql text not null,
	hints text not null,
	row_count bigint not null default 0,
	seconds double precision not null default 0,
	error text not null default '',
	ignored boolean not null default false,
	notes text not null default '[]',
	primary key (run, step, task),
	foreign key (run, step) references millrace_steps on delete cascade
)`, `
alter table millrace_tasks add column job text not null default ''`}

func (r *Repository) migrate(ctx context.Context, create bool) error {
	switch version, err := r.version(ctx, r.pool()); {
	case err != nil || version == len(migrations):
		return err
	case version == 0 && !create:
		return ErrAbsent
	}
	release, err := r.engine.prepare(ctx)
	if err != nil {
		return err
	}
	defer release()
	return r.exclusively(ctx, func(s session) error {
		// Another process may have got here first.
		version, err := r.version(ctx, s)
		if err != nil {
			return err
		}
		for _, migration := range migrations[version:] {
			if err := s.exec(ctx, migration); err != nil {
				return err
			}
		}
		return s.exec(ctx, `update millrace_version set version = $1`, len(migrations))
	})
}

func (r *Repository) version(ctx context.Context, s session) (int, error) {
	var exists bool
	if err := s.row(ctx, r.engine.hasVersionQuery()).Scan(&exists); err != nil || !exists {
		return 0, err
	}
	var version uint16
	if err := s.row(ctx, `select version from millrace_version`).Scan(&version); err != nil {
		return 0, err
	}
	if int(version) > len(migrations) {
		return 0, diag.Failf(diag.Pos{}, "repository %s has version %d, and this Millrace knows only up to %d", r.place, version, len(migrations)).
			Hintf("upgrade Millrace, or use another repository")
	}
	return int(version), nil
}
