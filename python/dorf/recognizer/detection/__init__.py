"""Finding actions in a stream: windows -> scores -> peaks -> events. docs/detector.md describes it."""
