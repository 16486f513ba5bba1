// The OpenTelemetry Collector's OTLP receiver, on loopback and with no telemetry of its own. It
// prints each sample that it accepts as a line of JSON, read through the Collector's data model.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type sample struct {
	Profile    string         `json:"profile"`
	Type       string         `json:"type"`
	Period     int64          `json:"period"`
	Start      uint64         `json:"start"`
	Attributes map[string]any `json:"attributes"`
	Stack      []string       `json:"stack"` // leaf first
	Values     []int64        `json:"values"`
}

func frames(tables pprofile.ProfilesDictionary, stack int32) (names []string) {
	for _, location := range tables.StackTable().At(int(stack)).LocationIndices().All() {
		for _, line := range tables.LocationTable().At(int(location)).Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			names = append(names, tables.StringTable().At(int(function.NameStrindex())))
		}
	}
	return names
}

func printProfile(tables pprofile.ProfilesDictionary, resource pprofile.ResourceProfiles, profile pprofile.Profile) {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	for _, each := range profile.Samples().All() {
		attributes := resource.Resource().Attributes().AsRaw()
		for _, index := range each.AttributeIndices().All() {
			attribute := tables.AttributeTable().At(int(index))
			attributes[text(attribute.KeyStrindex())] = attribute.Value().AsRaw()
		}
		check(json.NewEncoder(os.Stdout).Encode(sample{
			Profile:    profile.ProfileID().String(),
			Type:       text(profile.SampleType().TypeStrindex()) + "/" + text(profile.SampleType().UnitStrindex()),
			Period:     profile.Period(),
			Start:      uint64(profile.Time()),
			Attributes: attributes,
			Stack:      frames(tables, each.StackIndex()),
			Values:     each.Values().AsRaw(),
		}))
	}
}

func printAll(_ context.Context, profiles pprofile.Profiles) error {
	for _, resource := range profiles.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				printProfile(profiles.Dictionary(), resource, profile)
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: receiver PORT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::http::endpoint": "127.0.0.1:" + os.Args[1],
	}).Unmarshal(config))
	consumer, err := xconsumer.NewProfiles(printAll)
	check(err)
	receiver, err := factory.CreateProfiles(ctx, receivertest.NewNopSettings(factory.Type()), config, consumer)
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	<-ctx.Done()
	check(receiver.Shutdown(context.Background()))
}
