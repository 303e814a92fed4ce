// Package conformance is the one test suite that every connector passes. It goes by the
// interfaces that a connector implements, never by which database it is.
package conformance

import (
	"context"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// Subject is a connector under test, with the few things that it cannot do.
type Subject struct {
	// New makes a location that holds no table. The suite sets the Name, Write and Notify of the result.
	New func(t *testing.T) connector.Config
	// Open opens a location, as often as it is asked. The suite closes what it gives.
	Open func(ctx context.Context, cfg connector.Config) (connector.Connector, error)

	// Unstable says that a snapshot may see what is committed after it was taken.
	Unstable bool
	// NoAppend says that a file can only be written afresh, and that adding to one is an error.
	NoAppend bool
	// NoSavepoints says that a failure inside Try ends the transaction.
	NoSavepoints bool
	// Lacks lists the kinds of which even an ordinary value may be refused.
	Lacks []table.Kind
	// Maintenance is a statement that may name the table t and needs no transaction, if VACUUM is not one.
	Maintenance string
}

type check struct {
	name string
	run  func(f *fixture)
}

// Run holds a connector to the contracts of package connector. Each check has a location of its own.
func Run(t *testing.T, s Subject) {
	checks := []check{
		{"List", checkList}, {"Describe", checkDescribe}, {"AwkwardNames", checkAwkwardNames},
		{"Values", checkValues}, {"NullAndEmpty", checkNullAndEmpty}, {"ManyBatches", checkManyBatches},
		{"LargeValues", checkLargeValues}, {"ColumnSubset", checkColumnSubset}, {"Empty", checkEmpty},
		{"ReadMisfit", checkReadMisfit}, {"Append", checkAppend}, {"Copy", checkCopy},
		{"Rollback", checkRollback}, {"FailingPart", checkFailingPart}, {"Isolation", checkIsolation},
		{"Lock", checkLock}, {"WithoutWrite", checkWithoutWrite}, {"StopReading", checkStopReading},
		{"CancelLoad", checkCancelLoad}, {"ConcurrentReads", checkConcurrentReads},
	}
	if !s.Unstable {
		checks = append(checks, check{"StableSnapshot", checkStableSnapshot})
	}
	opened := newFixture(t, s).conn
	if _, ok := opened.(connector.Files); ok {
		checks = append(checks, check{"FileNames", checkFileNames}, check{"Overwrite", checkOverwrite})
	}
	if _, ok := opened.(connector.Database); ok {
		checks = append(checks, []check{
			{"About", checkAbout}, {"Constraints", checkConstraints}, {"Views", checkViews},
			{"DescribeQuery", checkDescribeQuery}, {"ReadOnlySnapshot", checkReadOnlySnapshot},
			{"Ranges", checkRanges}, {"Exec", checkExec}, {"Args", checkArgs}, {"ExecEach", checkExecEach},
			{"Try", checkTry}, {"CancelStatement", checkCancelStatement}, {"LoadSubset", checkLoadSubset},
		}...)
	}
	if _, ok := opened.(connector.Direct); ok {
		checks = append(checks, check{"Direct", checkDirect})
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, s)) })
	}
}
