# Every experiment with a baseline gets a `transfer` verdict. Further claims go here.
transfer: {margin: 0.15}
