package cmd

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

func TestPriceTablesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           "model,input per 1M tokens,output per 1M tokens\nbig,2.125,10\n",
		"per token":       "model,input_cost_per_token,output_cost_per_token,max_input_tokens\nbig,2.125E-06,0.00001,128000\n",
		"per thousand":    "Model\tPrompt ($/1K tokens)\tCompletion ($/1K tokens)\nbig\t0.002125\t0.01\n",
		"camel case":      "modelName,inputPer1MTokens,outputPerMillion\nbig,2.125,10\n",
		"dollars":         "\ufeffMODEL, Input $/MTok, Output $/MTok\r\n BIG , $2.125, $ 10.00 \r\n",
		"decimal commas":  "Model;Input (USD / 1M);Output (USD / 1M)\nbig;2,125 $;10,00 $\n",
		"title and notes": "Prices, January 2027\n\nmodel,input per million,output per million\nAcme,,\nbig,2.125,10\n\nbig,2.125,10\nList prices\n",
		"a provider":      "Provider,Model,Output per 1M,Input per 1M,Notes\nAcme,big,10,2.125,\"dear, but good\"\n",
		"old Mac":         "model,input per 1M,output per 1M\rbig,2.125,10\r",
	} {
		list, err := readPrices(testkit.Save(t, t.TempDir(), "Prices.CSV", text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		p := &routing.Policy{Routes: []routing.Route{{Name: "a", Model: "big"}, {Name: "b", Provider: "acme", Model: "big-2026-01-15"}}}
		testkit.Check(t, list.Describe(p, false))
		for _, route := range p.Routes {
			testkit.Near(t, name+": input", route.Price.Rates().Input, 2.125e-6, 1e-9)
			testkit.Near(t, name+": output", route.Price.Rates().Output, 10e-6, 1e-9)
		}
	}
}

func TestPriceTablesAreNeverGuessedAt(t *testing.T) {
	const header = "model,input per 1M,output per 1M\n"
	for text, says := range map[string]string{
		"model,input,output\nbig,2.5,10\n":                     `:1: "input" does not say how many tokens`,
		"model,input per token,output per token\nbig,2.5,10\n": `:2: 2.5 under "input per token" would be $2.5e+06 for a million`,
		header + "big,0.0000025,0.00001\n":                     "check the number, and the unit",
		header + "big,-1,10\n":                                 "check the number",
		header + "big,2,50,10,00\n":                            "has 5 cells and the header 3",
		header + "big,\"1,250\",10\n":                          `"1,250" may be a decimal mark`,
		header + "big,€2.50,10\n":                              `"€2.50" is not a number`,
		header + "big,2.5,\n":                                  "both input and output",
		header + ",2.5,10\n":                                   "name the model",
		header + "big,2.5,10\n\nBig,3,10\n":                    `:4: "Big" is listed twice`,
		header:                                                 "no prices under its header",
		"model,input EUR/1M,output EUR/1M\nbig,2.5,10\n":       "not in US dollars",
		"model,old input/1M,new input/1M\nbig,2.5,3\n":         "keep one of them",
		"big,2.5,10\n":                                         "no column called model",
		"":                                                     "no column called model",
		"PK\x03\x04\x00\x00":                                   "save it as CSV",
	} {
		if _, err := readPrices(testkit.Save(t, t.TempDir(), "prices.csv", text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %s", text, err, says)
		}
	}
}
