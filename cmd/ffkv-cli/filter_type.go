package main

import (
	"errors"
	"fmt"
)

// filterType is how commands and people name a type of filter.
type filterType struct{ name, prefix string }

var (
	bloomType  = filterType{"bloom", "BF."}
	cuckooType = filterType{"cuckoo", "CF."}
)

var errNoKey = errors.New("there is no key")

func (c *connection) filterAt(key string) (filterType, error) {
	reply, err := c.call("TYPE", key)
	if err != nil {
		return filterType{}, err
	}
	return filterTypeOf(key, reply.Text)
}

func filterTypeOf(key, typeName string) (filterType, error) {
	switch typeName {
	case "MBbloom--":
		return bloomType, nil
	case "MBbloomCF":
		return cuckooType, nil
	case "none":
		return filterType{}, refusal{fmt.Errorf("%w %q", errNoKey, key)}
	}
	return filterType{}, refusal{fmt.Errorf("%q is a %s, not a filter", key, typeName)}
}
