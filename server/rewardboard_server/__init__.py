"""The Rewardboard service: records, the rules over them, the HTTP API and the pages."""
