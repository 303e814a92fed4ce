steps:
	- limit: 1
