// Linked in ways that get in the way of preloading.
int main() { return 0; }
