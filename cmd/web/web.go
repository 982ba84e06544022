// Package web is the HTTP side of explore: it turns an address into a position of the controls, and that into a page or a file.
package web

import (
	"bytes"
	"context"
	"net/http"

	"github.com/hindcast/hindcast/answer/explore"
	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/report"
)

// Site serves one explorer.
type Site struct {
	report.Explorer
	// Token must be given as a password or a bearer token. Without one, the site must be served on loopback only.
	Token string
}

// Handler returns the site's pages. Work in progress stops when ctx ends.
func (s *Site) Handler(ctx context.Context) http.Handler {
	pages := http.NewServeMux()
	pages.HandleFunc("GET /{$}", s.atPosition(s.page))
	pages.HandleFunc("GET /"+report.DiffDownload, s.atPosition(s.diff))
	pages.HandleFunc("GET /"+report.PolicyDownload, s.atPosition(s.policy))
	pages.HandleFunc("GET /explore.js", func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusOK, "text/javascript", report.ExploreScript)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if s.admits(w, r) {
			working, stop := context.WithCancel(r.Context())
			defer stop()
			defer context.AfterFunc(ctx, stop)()
			pages.ServeHTTP(w, r.WithContext(working))
		}
	})
}

// admits reports whether the caller may go on, and tells it if not.
func (s *Site) admits(w http.ResponseWriter, r *http.Request) bool {
	given := access.Bearer(r)
	if _, password, ok := r.BasicAuth(); ok {
		given = password
	}
	// Another site may link here. It may not have its visitor's browser set replays going unseen.
	site := r.Header.Get("Sec-Fetch-Site")
	embedded := (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
	switch {
	case s.Token != "" && !access.Matches(given, s.Token):
		w.Header().Set("WWW-Authenticate", `Basic realm="hindcast explore"`)
		http.Error(w, "give "+access.TokenVariable+" as the password, with any user name", http.StatusUnauthorized)
	case embedded:
		http.Error(w, "this page answers no other site; open it in a tab of its own", http.StatusForbidden)
	case s.Token == "" && access.FromWebPage(r):
		http.Error(w, "without a token this page answers only at localhost, and to no other site; set "+access.TokenVariable, http.StatusForbidden)
	default:
		return true
	}
	return false
}

func (s *Site) atPosition(serve func(http.ResponseWriter, *http.Request, explore.Position) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := s.Position(r.URL.Query().Get)
		if err == nil {
			err = serve(w, r, p)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

func (s *Site) page(w http.ResponseWriter, r *http.Request, p explore.Position) error {
	v, status := report.WhatIf{Position: p}, http.StatusOK
	if r.URL.Query().Has("recommend") {
		v.Position, v.Search, v.SearchFault = s.Recommend(r.Context(), p)
	}
	if v.Answer, v.Fault = s.Try(r.Context(), v.Position); v.Fault != nil {
		status = http.StatusUnprocessableEntity
	}
	var page bytes.Buffer
	if err := s.WritePage(&page, v); err != nil {
		return err
	}
	send(w, status, "text/html", page.Bytes())
	return nil
}

func (s *Site) diff(w http.ResponseWriter, _ *http.Request, p explore.Position) error {
	diff, err := s.Diff(p)
	if err == nil {
		download(w, []byte(diff.Text))
	}
	return err
}

func (s *Site) policy(w http.ResponseWriter, _ *http.Request, p explore.Position) error {
	text, err := s.Policy(p)
	if err == nil {
		download(w, text)
	}
	return err
}

func download(w http.ResponseWriter, text []byte) {
	w.Header().Set("Content-Disposition", "attachment")
	send(w, http.StatusOK, "application/octet-stream", text) // as plain text, a browser might add .txt to its name
}

func send(w http.ResponseWriter, status int, kind string, body []byte) {
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // it fails only if the browser has left
}
