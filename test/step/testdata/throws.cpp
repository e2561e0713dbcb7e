// An exception that passes a destructor on its way to a catch, and one that leaves the function.
static int cleaned;

struct Guard {
    ~Guard() { cleaned++; }
};

int risky(int n)
{
    Guard guard;
    if (n > 0)
        throw n;
    return n;
}

int careful(int n)
{
    try {
        return risky(n);
    } catch (int thrown) {
        return thrown + cleaned;
    }
}

int main()
{
    int sum = careful(40);
    return sum + careful(0) != 41;
}
