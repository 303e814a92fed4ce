package app

import (
	"context"
	"errors"

	"millrace/internal/diag"
	"millrace/internal/repository"
)

func (a *App) existingRepository(ctx context.Context) (*repository.Repository, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	repo, err := a.repository(ctx, config, false)
	if errors.Is(err, repository.ErrAbsent) {
		err = diag.Usagef(diag.Pos{}, "%w", err)
	}
	return repo, err
}

// Runs lists runs, newest first.
func (a *App) Runs(ctx context.Context, filter repository.Filter) ([]repository.Run, error) {
	repo, err := a.existingRepository(ctx)
	if errors.Is(err, repository.ErrAbsent) {
		return []repository.Run{}, nil
	} else if err != nil {
		return nil, err
	}
	defer repo.Close()
	return repo.List(ctx, filter)
}

// ShowRun gives one run, by its id or as "last".
func (a *App) ShowRun(ctx context.Context, id string) (*repository.Detail, error) {
	repo, err := a.existingRepository(ctx)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	return repo.Get(ctx, id)
}

// PruneRuns removes old runs from the log, and counts them.
func (a *App) PruneRuns(ctx context.Context, keep repository.Retention) (int, error) {
	repo, err := a.existingRepository(ctx)
	if errors.Is(err, repository.ErrAbsent) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer repo.Close()
	return repo.Prune(ctx, keep)
}
