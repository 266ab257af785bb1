# Each experiment gets figures of its own. Further ones go here.
