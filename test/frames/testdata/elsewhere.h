// Compilers describe this class only in the file that defines its members.
namespace shapes {
struct Elsewhere {
    Elsewhere();
    virtual ~Elsewhere();
    int number;
};
}
