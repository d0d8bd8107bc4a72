"""The parts that the screens are built from. Live and past runs share them all."""
