package file

// Options are the settings of a location.
type Options struct{}
