package app

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/credential"
	"github.com/paimonfs/paimonfs/storage"
)

// generationOption makes the router open its back ends anew, since it shares them only between equal options.
const generationOption = "paimonfs.generation"

// newSource returns nil if the options cannot be read again.
func (a *App) newSource() *credential.Source {
	if a.config.Reread == nil {
		return nil
	}
	return credential.NewSource(a.config.Options, func() (map[string]string, error) {
		options, err := a.config.Reread()
		if err == nil {
			a.config.Secrets.Add(options)
		}
		return options, err
	})
}

// storeWith reaches any location with some options, whose credentials follow the config.
func (a *App) storeWith(options map[string]string) storage.Store {
	if a.credentials == nil {
		return a.router.Store(options)
	}
	return credential.Store(keyring{credential.Hold(a.credentials, options, func(options map[string]string, generation uint64) (storage.Store, error) {
		if generation > 0 {
			options[generationOption] = strconv.FormatUint(generation, 10)
		}
		return a.router.Store(options), nil
	})})
}

type keyring struct {
	*credential.Holder[storage.Store]
}

func (k keyring) Current(context.Context) (storage.Store, func() bool, error) { return k.Get() }

// Reload takes the credentials that the config has now, and says what has changed.
// It fails, after taking them, if other options have changed too. It requires Config.Reread.
func (a *App) Reload() (string, error) {
	changed, unapplied, err := a.credentials.Reload()
	if err != nil {
		return "", a.config.Secrets.ScrubError(err)
	}
	report := "the config has no new credentials"
	if len(changed) > 0 {
		report = "now using the new " + strings.Join(changed, ", ")
	}
	if len(unapplied) > 0 {
		return "", fmt.Errorf("%s; but the change of %s takes a new mount", report, strings.Join(unapplied, ", "))
	}
	return report, nil
}
