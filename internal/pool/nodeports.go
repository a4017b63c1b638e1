package pool

// FirstNodePort and LastNodePort bound kube-proxy's default range, whose ports no pool can give.
const FirstNodePort, LastNodePort = 30000, 32767
